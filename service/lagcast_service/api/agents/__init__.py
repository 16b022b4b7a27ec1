"""Routes for agents that people already run: Telegraf, InfluxDB clients and Prometheus."""
