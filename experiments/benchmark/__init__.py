"""The speed of rntn-jax beside the fastest baselines, in one run. See docs/speed.md."""
