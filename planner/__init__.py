"""The what-if app: plans, scenarios, capacity and remedies."""
