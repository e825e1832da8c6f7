"""Replay: a trace of jobs run through the engine, under one choice or several."""
