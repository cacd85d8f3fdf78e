"""Routing: before a call, pass it, give a tip, name a replacement or block it. Never rewrite it."""
