"""Beat's scheduler. It keeps its times in memory, so every periodic task must be one that can run early or late."""

from typing import Any

from celery import beat
from kombu.exceptions import ChannelError

MOST_WAITING = 20


class Scheduler(beat.Scheduler):
    """Only a worker throws away a task that has expired, so without one they would pile up."""

    def apply_async(self, entry: Any, producer: Any = None, advance: bool = True, **kwargs: Any) -> Any:
        queue = self.app.amqp.router.route({}, entry.task)["queue"].name
        with self.app.connection_for_write() as connection:
            try:
                waiting = connection.default_channel.queue_declare(queue, passive=True).message_count  # type: ignore[attr-defined]
            except ChannelError:  # to Redis, an empty queue does not exist
                waiting = 0
        return super().apply_async(entry, producer, advance, **kwargs) if waiting < MOST_WAITING else None
