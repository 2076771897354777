"""Code that the scripts share: flags, the output directory, the cache and distributed runs."""
