"""Scoring a case: detecting its nuclei or areas, and ordering the cases for review.

Correcting and signing a case are use cases, in `dubito.service.cases`.
"""
