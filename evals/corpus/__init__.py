"""`eval corpus`: check a deterministic analyzer against labelled cases."""
