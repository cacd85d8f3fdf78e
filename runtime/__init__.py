"""The opt-in context runtime. It tells the recorder things only through reports."""
