import ssl
from datetime import UTC, datetime

import pytest

from knockon.portfolio.errors import InputError
from knockon.workers.runtime.broker import Broker
from knockon.workers.runtime.schedules import next_time
from knockon.workers.runtime.worker import share_out


@pytest.mark.parametrize("cores", [1, 2, 3, 8, 64])
@pytest.mark.parametrize(("slots", "threads"), [(None, None), (1, None), (None, 1), (None, 2)])
def test_threads_fit_the_cores(cores, slots, threads):
    chosen_slots, chosen_threads = share_out(cores, slots, threads)
    assert 1 <= chosen_slots * chosen_threads <= max(cores, threads or 1)
    assert chosen_slots * chosen_threads > cores / 2


@pytest.mark.parametrize(
    ("schedule", "after", "expected"),
    [
        ("30 5 * * mon-fri", "2025-01-03 05:29:59", "2025-01-03 05:30"),
        ("30 5 * * mon-fri", "2025-01-03 05:30:00", "2025-01-06 05:30"),
        ("* * * * *", "2025-01-03 05:30:10", "2025-01-03 05:31"),
        ("0 3 29 2 *", "2025-01-03 05:30:10", "2028-02-29 03:00"),
    ],
)
def test_the_next_time_of_a_schedule(schedule, after, expected):
    start, due = (datetime.fromisoformat(text).replace(tzinfo=UTC) for text in (after, expected))
    assert next_time(schedule, int(start.timestamp() * 1000)) == due


@pytest.mark.parametrize("schedule", ["", "daily", "61 * * * *", "0 0 31 2 *", "*/0 * * * *"])
def test_what_is_no_schedule_is_refused(schedule):
    with pytest.raises(InputError, match="not a schedule"):
        next_time(schedule, 0)


@pytest.mark.parametrize("options", ["", "?ssl_ca_certs=/etc/ca.pem"])
def test_a_brokers_certificate_is_checked(options):
    connection = Broker(f"rediss://:secret@127.0.0.1:6380/0{options}").app.connection_for_write()
    assert connection.ssl["ssl_cert_reqs"] == ssl.CERT_REQUIRED
