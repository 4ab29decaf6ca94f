"""What a study gives back: leaderboard, report, exports and the MLflow view."""
