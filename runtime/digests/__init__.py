"""A long shell result, replaced by what matters in it and a handle to the rest."""
