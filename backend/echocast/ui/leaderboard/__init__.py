"""The Leaderboard page's widgets."""
