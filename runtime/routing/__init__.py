"""The `routing` part: before a call, give a tip, name a replacement or block it, by rules.

It never rewrites or approves a call.
"""
