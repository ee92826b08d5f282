"""What the scene is, now and over time. Nothing here changes it for good."""
