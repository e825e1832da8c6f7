"""Each scheduler's own rules, one module a policy. `routing` says which a job gets."""
