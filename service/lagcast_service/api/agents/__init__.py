"""Routes for agents that people already run: Telegraf, InfluxDB clients and Prometheus."""

from fastapi import APIRouter

from lagcast_service.api.agents import gauges, influx, prometheus

router = APIRouter(tags=["integrations"])
for module in (influx, prometheus, gauges):
    router.include_router(module.router)
