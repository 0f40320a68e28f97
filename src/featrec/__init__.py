"""Feature-centric recommendation: recommend brand-new items, and say exactly why."""
