"""Restorers: one interface for trained models and classical filters."""
