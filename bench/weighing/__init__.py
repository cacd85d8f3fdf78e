"""`plugins measure`: the tokens and delay that a plugin adds, from scripted sessions."""
