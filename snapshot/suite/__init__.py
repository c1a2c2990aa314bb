"""Reads and checks a suite: `suite.yml`, manifests, input scripts and folders."""
