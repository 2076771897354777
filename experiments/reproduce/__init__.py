"""Every figure of the two studies, and a statistical test of each of their claims."""
