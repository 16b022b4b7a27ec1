"""What each series does when nothing is happening: scale, seasons, trend and known inputs."""
