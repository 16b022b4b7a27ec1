"""A view that knows which state of which stream it shows."""

from copy import copy
from typing import Self

from lagcast.answers.view import View
from lagcast.store import Head
from lagcast.stream.replica import Replica
from lagcast_core.forecasting import Model
from lagcast_core.window.places import Places


class StreamView(View):
    def __init__(self, name: str, replica: Replica, places: Places, model: Model | None) -> None:
        super().__init__(replica.window, places, model)
        self.name, self.head, self.settings = name, replica.head, replica.settings

    def at(self, head: Head) -> Self:
        """After a change that leaves its forecasts as they are, so that they are not made again."""
        view = copy(self)
        view.head, view._with_newcomers = head, None
        return view

    def why_no_model(self) -> str:
        attempt = self.head.attempt
        if attempt and attempt.error:
            return f"there is no model, as the last refit failed: {attempt.error}"
        if not self.head.is_fitted_through(self.head.revision):
            return "there is no model yet; forecasts are simple until the next refit"
        return super().why_no_model()
