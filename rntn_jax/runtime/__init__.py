"""Side effects: backends, devices, caches, worker pools and process exit."""
