"""Turns results into one report: terminal, JSON, HTML, JUnit and GitHub."""
