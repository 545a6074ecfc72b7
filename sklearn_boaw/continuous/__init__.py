"""Prediction over time: windows against label traces, delay and post-processing."""
