"""What a notebook shows: computed prose, and figures with controls."""
