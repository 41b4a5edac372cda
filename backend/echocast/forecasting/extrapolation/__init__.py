"""Motion, advection and the baselines that need no training."""
