"""Screens and documents, made from plain values."""
