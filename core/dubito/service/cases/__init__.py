"""Scoring cases: counting them, listing them, and correcting and signing each."""
