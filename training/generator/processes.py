"""The kinds of process that a generated series can be, and how common each is at each step."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

from lagcast_core.arrays import Bools, Floats
from training.generator.draws import Draws, decaying, smoothed, standardised


def textbook(draw: Draws) -> Floats:
    """White noise, ARMA and random walks, where a forecaster should be nearly the best possible."""
    shocks, kind = draw.noise(heavy=0.15), draw.random.random()
    if kind < 0.2:
        y = shocks
    elif kind < 0.45:
        y = lfilter([1], [1, -np.tanh(draw.random.normal(0.8, 0.8))], shocks)
    elif kind < 0.65:
        poles = np.ones(1)
        for partial in np.tanh(draw.random.normal([0.7, 0, 0], [0.8, 0.5, 0.2]))[
            : draw.random.integers(1, 4)
        ]:
            poles = (
                np.append(poles, 0) - partial * np.append(poles, 0)[::-1]
            )  # Levinson's recursion
        y = lfilter([1, draw.chance(0.5) * draw.uniform(-0.7, 0.9)], poles, shocks)
    elif kind < 0.95:
        y = (shocks + draw.sometimes(0.25, 0.05, 2) * draw.sign(0.7)).cumsum()
        y += draw.sometimes(0.3, 0.5, 15) * draw.normal()
    else:
        y = (
            draw.size(0.003, 0.3) * shocks.cumsum().cumsum()
            + draw.sometimes(0.7, 0.1, 2) * draw.normal()
        )
    return y + draw.sometimes(0.6, 1, 10) * (np.ptp(y) + 1)


def clean(draw: Draws) -> Floats:
    """Fixed seasons and straight trends, whose right forecast anyone can see."""
    y = draw.noise(0.2) * draw.chance(0.9)
    if draw.short and draw.chance(0.75):
        wave = np.sin(2 * np.pi * (draw.time / draw.short + draw.random.random()))
        shape = wave if draw.chance(0.4) else draw.shape(draw.short)
        if draw.a_day > 1 and draw.chance(0.25):
            shape = np.where(draw.stream.weekend, draw.size(0.1, 1), 1) * (
                shape + draw.random.normal()
            )
        shape = shape + draw.sometimes(0.5, 2, 10)
        y += (
            draw.size(0.5, 40)
            * shape
            * (1 + draw.sometimes(0.25, 0.3, 15) * draw.time / draw.steps)
        )
    if draw.long and draw.chance(0.1):
        y += draw.size(0.5, 20) * draw.shape(draw.long, smooth=True)
    if draw.chance(0.25):
        y += draw.size(0.5, 20) * draw.shape(draw.short_period(), draw.chance(0.6))
    if draw.chance(0.25):
        y += draw.size(0.5, 3) * draw.wander(draw.size(1, 15), heavy=0.2)
    if draw.chance(0.2):
        y += draw.size(0.1, 2) * draw.noise(0.2).cumsum()
    if draw.chance(0.25):  # a new sensor, or a deploy
        y += draw.size(0.5, 20) * (y.std() + 1) * draw.regimes(draw.steps * draw.size(0.1, 1))
    if draw.chance(0.1):
        y = y - y.min() + draw.size(0.3, 5) * np.ptp(y)
        y *= np.exp(draw.size(0.3, 2.5) * draw.regimes(draw.steps * draw.size(0.1, 1)))
    if draw.chance(0.4) or not y.any():
        y += draw.size(0.003, 30) * draw.sign(0.67) * draw.time
    return y + draw.sometimes(0.7, 1, 10) * (np.ptp(y) + 1)


def physical(draw: Draws) -> Floats:
    """Weather, sensors, prices: slow and quick wandering, perhaps seen through a bent scale."""
    pace, kind = draw.day**0.5, draw.random.random()
    if kind < 0.6:
        y = draw.rough()
    elif kind < 0.85:
        y = draw.wander(draw.size(0.7, 30) * pace)
    else:  # highs and lows that pass
        period = draw.size(4, 40) * pace**1.5
        y = standardised(
            smoothed(
                draw.oscillation(period, draw.size(0.08, 0.5)), period * draw.size(0.003, 0.05)
            )
        )
        y += draw.sometimes(0.7, 0.2, 1) * draw.drift(period * draw.size(1, 20))
    if draw.chance(0.4):
        y *= draw.volatility() ** 0.5
    if draw.chance(0.7):
        y += draw.size(0.1, 4) * draw.seasons(human=0.3)
    if draw.chance(0.12):
        y += draw.size(0.3, 2) * draw.oscillation(draw.size(4, 150), draw.size(0.15, 6))
    if draw.chance(0.65):
        y += draw.size(0.02, 1.2) * draw.noise() * draw.volatility()
    if draw.chance(0.2):
        y += draw.size(0.01, 0.7) / pace * (draw.noise() * draw.volatility()).cumsum()
    if draw.chance(0.15):
        y += draw.size(0.002, 0.1) / pace**2 * draw.trend()
    y, scale = standardised(y), draw.random.random()
    if scale < 0.5:
        return y + draw.sometimes(0.65, 1, 100)
    if scale < 0.78:
        return np.exp(y.clip(-5, 5) * draw.size(0.15, 1.3))
    if scale < 0.92:  # a turbine's power, humidity, a battery
        margin = draw.sometimes(0.6, 0.005, 0.1)
        share: Floats = expit(y * draw.size(0.8, 4) + draw.random.normal())
        return (share * (1 + 2 * margin) - margin).clip(0, 1)
    return np.maximum(y - draw.random.normal(0.4, 0.7), 0) ** draw.uniform(1, 2)  # rain


def two_states(draw: Draws) -> Floats:
    """A road that flows or jams, a plant at full or part load: a calm state and a rough one."""
    strain = draw.wander(draw.size(2, 40), heavy=0.2)
    if draw.chance(0.75):
        strain += draw.size(0.4, 3) * draw.seasons(human=0.9)
    state: Floats = expit((standardised(strain) - draw.uniform(0.4, 2)) * draw.size(3, 20))
    accidents = draw.episodes(draw.size(100, 2000), draw.size(3, 20))
    state = smoothed(np.maximum(state, accidents), draw.size(0.2, 2))
    calm = 1 + draw.size(0.004, 0.05) * (
        draw.wander(draw.size(0.3, 3)) * draw.volatility() + draw.random.random() * draw.rough()
    )
    depth = draw.uniform(0.2, 0.8) * np.exp(
        draw.size(0.03, 0.3) * draw.wander(draw.size(1, 15), heavy=0)
    )
    return calm * (1 - state * depth).clip(0.02) if draw.chance(0.75) else calm + 4 * state * depth


def building_up(draw: Draws) -> Floats:
    """Smog, queues and soil moisture: a slow rise that something clears quickly."""
    memory = draw.size(4, 80)
    cleared = draw.episodes(memory * draw.size(1, 5), memory * draw.size(0.1, 0.8))
    level = np.minimum(smoothed(1.0 - cleared, memory), smoothed(1.0 - cleared, draw.size(0.5, 4)))
    log = draw.size(0.15, 0.7) * draw.rough() + draw.sometimes(0.6, 0.05, 0.3) * draw.seasons(
        human=0.3
    )
    return (level + draw.size(0.03, 0.5)) * np.exp(log.clip(-5, 5))


def sunshine(draw: Draws) -> Floats:
    """A solar panel: nothing at night, and clouds that only ever take away."""
    season = np.sin(2 * np.pi * (draw.time / draw.stream.year + draw.random.random()))
    sun = (
        np.sin(2 * np.pi * (draw.time / draw.short + draw.random.random()))
        + draw.uniform(0, 0.45) * season
    )
    weather = draw.drift(draw.day * draw.size(0.15, 2)) + draw.size(0.2, 1) * draw.wander(
        draw.size(0.5, 8)
    )
    clear: Floats = expit(draw.size(1, 4) * (weather + draw.uniform(-0.3, 1.3)))
    dimmest = draw.uniform(0.05, 0.6)
    power = sun.clip(0) ** draw.uniform(1, 1.6) * (dimmest + (1 - dimmest) * clear)
    return np.minimum(power, draw.uniform(0.7, 2.5))


def demand(draw: Draws) -> Floats:
    """Sales, visits, load: a level times seasons times noise."""
    season, calm = draw.human_seasons(), draw.size(0.12, 1.5)
    if draw.chance(0.55):
        y = np.exp(draw.size(0.04, 0.9) * season.clip(-4, 4))
    else:  # next to nothing at the quietest time
        y = (season - np.quantile(season, draw.sometimes(0.5, 0.01, 0.4))).clip(0) + draw.size(
            0.003, 3
        )
        y /= y.mean()
    log = calm * draw.size(0.02, 0.3) * draw.rough()
    if draw.chance(0.7):
        log += calm * draw.size(0.05, 0.5) * draw.wander(draw.day * draw.size(2, 200))
    if draw.chance(0.4):
        log += draw.size(0.1, 1.5) * draw.trend() / draw.steps
    if draw.a_day > 1 and draw.chance(0.5):  # good and bad days
        log += calm * draw.size(0.03, 0.2) * draw.each(draw.stream.date)
    if draw.chance(0.3 if 0.1 < draw.a_day <= 1 else 0.12):
        lift = draw.sized(_promoted(draw), draw.size(0.1, 0.6)) * draw.size(0.1, 1.5)
        log += smoothed(lift, draw.size(0.1, 2)) if draw.chance(0.4) else lift
    y = y * np.exp(log.clip(-8, 8))
    if draw.a_day >= 1 and draw.chance(0.15):
        y *= np.where(draw.stream.holiday, draw.sometimes(0.5, 0.05, 0.7), 1)
    if draw.chance(0.45):
        return draw.counts(y * draw.size(0.3, 1000))
    return y * np.exp(calm * draw.size(0.005, 0.25) * draw.noise() * draw.volatility())


def _promoted(draw: Draws) -> Bools:
    """By chance, or in some weeks by a plan."""
    if draw.a_day >= 1 and draw.chance(0.35):
        week = (draw.stream.date + draw.random.integers(7)) // 7
        return draw.each(week, -draw.uniform(0, 0.98)) > draw.uniform(0, 1)
    length = draw.day * draw.size(0.5, 8 if draw.a_day == 1 else 2)
    return draw.episodes(length * draw.size(3, 40), length)


def prices(draw: Draws) -> Floats:
    """Power on the spot market: load's shape, a level for each day, and spikes at high load."""
    load = draw.human_seasons() + draw.size(0.3, 1.5) * draw.rough()
    load += draw.size(0.1, 1) * smoothed(draw.each(draw.stream.date), draw.size(0.1, 4))
    load = standardised(load + draw.size(0.05, 0.4) * draw.noise())
    tight = draw.episodes(draw.day * draw.size(5, 60), draw.day * draw.size(0.3, 2))
    y = (
        np.sinh(load.clip(-4, 4) * draw.size(0.2, 0.9))
        + draw.size(0.3, 3) * draw.sized(tight, 0.8) * load.clip(0) ** 2
    )
    return (y + draw.size(1, 5)) * np.exp(
        draw.size(0.05, 0.5) * draw.drift(draw.day * draw.size(5, 100))
    )


def economic(draw: Draws) -> Floats:
    """Growth that persists, with booms and slumps."""
    pace = draw.size(0.001, 0.03) * min(1.5, (30 * draw.a_day) ** -0.5)
    growth = np.full(draw.steps, draw.sometimes(0.75, 0.1, 2) * draw.random.normal(0.8, 0.8))
    growth += draw.sometimes(0.75, 0.1, 1.5) * draw.wander(draw.size(1.5, 40))
    growth += draw.sometimes(0.4, 0.1, 1) * draw.wander(draw.size(30, 300))
    growth += draw.size(0.05, 2.5) * draw.noise(0.7) * draw.volatility()
    if draw.chance(0.4):
        slumps = draw.sized(draw.episodes(draw.size(20, 150), draw.size(1, 12)), 0.6)
        fall = draw.size(0.7, 5) * smoothed(slumps, draw.size(0.3, 5))
        growth += draw.random.random() * smoothed(fall, draw.size(2, 30)) - fall
    if draw.chance(0.12):  # a population, or a figure interpolated between counts
        growth = smoothed(smoothed(growth, draw.size(1, 4)), draw.size(0.5, 3))
        return np.exp((pace * growth.cumsum()).clip(-25, 25))
    y = growth.cumsum() if draw.chance(0.8) else decaying(growth, draw.size(15, 150))
    y += draw.sometimes(0.6, 0.1, 8) * draw.noise()
    y += draw.sometimes(0.35, 1, 10) * draw.wander(draw.size(1, 10))
    if draw.a_day < 1 and draw.chance(0.65):
        y += draw.size(0.5, 40) * draw.human_seasons()
    if draw.chance(0.7):
        return np.exp((pace * y).clip(-25, 25))
    return y + draw.sometimes(0.8, 1, 10) * float(np.abs(y).max())


def traded(draw: Draws) -> Floats:
    """Shares and currencies: a random walk whose steps are large for a while, and then small."""
    restless = draw.size(0.1, 0.5) * draw.wander(draw.size(5, 60), 0) + draw.size(
        0.1, 0.5
    ) * draw.drift(draw.size(50, 500))
    returns = draw.noise(0.9) * np.exp(restless) + draw.sometimes(0.4, 0.01, 0.1)
    returns = smoothed(returns, draw.size(0.1, 0.7)) if draw.chance(0.4) else returns
    return np.exp(
        (draw.size(0.001, 0.02) * min(draw.a_day**-0.5, 6) * returns.cumsum()).clip(-25, 25)
    )


def levelling_off(draw: Draws) -> Floats:
    """Adoption, decline and cooling: S-curves and approaches to a level, one after another."""
    width = draw.size(2, 12 if draw.a_day < 0.1 else 80)
    middles = np.cumsum(width * draw.random.uniform(8, 35, 1 + int(draw.steps / width / 10)))
    level = draw.sometimes(0.3, 0.5, 3)
    y = np.full(draw.steps, level)
    for middle in middles - middles[0] + width * draw.uniform(0, 9):
        since = ((draw.time - middle) / (width * draw.size(0.6, 1.6))).clip(-30, 200)
        kind = draw.random.random()
        logistic, gompertz, approach = (
            expit(since),
            np.exp(-np.exp(-since / 1.5)),
            -np.expm1(-since.clip(0) / 2),
        )
        # Growth from next to nothing is as common as decline to it.
        goal = (
            level * draw.size(0.003, 0.7)
            if level > 0.3 and draw.chance(0.7)
            else level + draw.size(0.5, 3)
        )
        y += (goal - level) * (logistic if kind < 0.55 else gompertz if kind < 0.8 else approach)
        level = goal
        if middle > draw.steps:
            break
    y += draw.size(0.001, 0.05) if draw.chance(0.7) else draw.size(0.1, 5)
    log = draw.size(0.001, 0.1) * draw.noise(0.2) + draw.sometimes(0.4, 0.003, 0.1) * draw.rough()
    y *= np.exp(log + (draw.size(0.02, 0.3) * draw.human_seasons() if draw.chance(0.3) else 0))
    return draw.counts(y * draw.size(10, 1e4)) if draw.chance(0.15) else y


def machine(draw: Draws) -> Floats:
    """A server's metric: a tight floor, scheduled jobs, bursts, a new level at each deploy."""
    y = draw.size(0.01, 1) * draw.noise(0.7)
    if draw.chance(0.3):
        y = np.abs(y) ** draw.uniform(1, 3)
    if draw.chance(0.4):
        y += draw.size(0.02, 1) * draw.rough()
    if draw.chance(0.4):
        y += draw.size(0.05, 3) * draw.seasons(human=0.5)
    for _ in range(draw.random.poisson(0.9)):
        period = draw.short_period() if draw.chance(0.5) else draw.short or 24
        period = draw.long if 0 < draw.long < draw.steps / 4 and draw.chance(0.1) else period
        y += (
            draw.size(0.05, 2) * draw.evolving(period)
            if draw.chance(0.3)
            else draw.size(0.3, 100) * draw.timer(period)
        )
    for _ in range(draw.random.poisson(0.6)):
        bursts = draw.episodes(draw.size(8, 500), draw.size(0.3, 15))
        if draw.chance(0.5):
            bursts &= draw.episodes(draw.size(100, 1000), draw.size(20, 300))
        y += (
            draw.size(0.5, 100)
            * draw.sized(bursts, draw.size(0.02, 1))
            * np.exp(draw.size(0.02, 1) * draw.normal())
        )
    y += draw.size(0.3, 50)
    if draw.chance(0.4):
        level = draw.regimes(draw.steps * draw.size(0.02, 1))
        level = np.sign(level) if draw.chance(0.3) else level
        y = y * np.exp(draw.sometimes(0.5, 0.05, 1) * level) + draw.size(0.2, 10) * (
            level - level.min()
        )
    if draw.chance(0.15):
        y = np.minimum(y, np.quantile(y, draw.uniform(0.7, 0.99)))
    return np.maximum(y - draw.chance(0.2) * np.quantile(y, draw.uniform(0, 0.8)), 0)


def scheduled(draw: Draws) -> Floats:
    """A quiet machine with one job that stands far out, and seldom starts on time."""
    period = draw.short if draw.short > 12 and draw.chance(0.85) else draw.short_period()
    job = draw.timer(period, wandering=0.8)
    if draw.chance(0.5):  # it is over within a step or two
        job *= draw.time - draw.since(job == 0) <= draw.random.integers(1, 3)
    return draw.size(3, 100) + draw.noise(0.3) + draw.size(10, 1000) * job


def flag(draw: Draws) -> Floats:
    """An input that was not posted ahead: whether a shop is open, or has a promotion."""
    on = (
        draw.stream.weekend | draw.stream.holiday
        if draw.a_day >= 1 and draw.chance(0.3)
        else _promoted(draw)
    )
    return 1.0 * (on ^ draw.chance(0.25))


def pulses(draw: Draws) -> Floats:
    """Rivers and fame: a sudden rise, then a long ebb."""
    log_rate = draw.sometimes(0.6, 0.2, 1.2) * draw.natural_seasons().clip(-3, 3)
    log_rate += draw.size(0.1, 1) * draw.wander(draw.size(2, 50))
    kicks = draw.events(draw.size(0.005, 0.3) * np.exp(log_rate)) * np.exp(
        draw.uniform(0.5, 1.5) * draw.normal()
    )
    memory = draw.size(0.5, 10)
    y = decaying(kicks, memory) + draw.size(0.02, 0.5) * decaying(kicks, memory * draw.size(3, 30))
    y = (smoothed(y, draw.size(0.1, 3)) / (y.mean() + 1e-9) + draw.size(0.02, 3)) ** draw.uniform(
        1, 1.6
    )
    y *= np.exp(draw.size(0.005, 0.25) * draw.wander(draw.size(0.3, 5)))
    return y * np.exp(draw.size(0.02, 0.2) * draw.human_seasons()) if draw.chance(0.3) else y


def waves(draw: Draws) -> Floats:
    """Epidemics and fashions: growth that turns into decline, each winter or at any time."""
    if draw.a_day < 1 and draw.short > 4 and draw.chance(0.7):
        year, phase = np.divmod(draw.time / draw.short + draw.random.random(), 1)
        peak, height = (draw.each(year.astype(int), draw.uniform(-0.3, 0.4)) for _ in range(2))
        away = (phase - 0.5 - draw.size(0.01, 0.08) * peak) / draw.size(0.03, 0.15)
        wave = np.exp(draw.size(0.2, 1) * height + 1 - np.hypot(1, away) ** draw.uniform(1, 2))
        log = np.log(wave + draw.size(0.001, 0.3))
    else:
        period = draw.size(30, 300)
        log = smoothed(draw.oscillation(period, draw.size(0.15, 2)), period * draw.size(0.01, 0.1))
        log = (log + draw.size(0.2, 1.5) * draw.drift(period / 4)) * draw.size(0.3, 1.3)
    log += draw.size(0.005, 0.3) * draw.wander(draw.size(1, 10))
    if draw.short and draw.a_day == 1 and draw.chance(0.6):  # fewer are reported after a day off
        log += draw.size(0.03, 0.4) * (draw.evolving(draw.short) - 1.5 * draw.stream.holiday)
    rate = np.exp(log.clip(-12, 6)) * draw.size(0.5, 5000)
    y = (
        draw.counts(rate)
        if draw.chance(0.65)
        else rate * np.exp(draw.size(0.003, 0.1) * draw.noise())
    )
    if draw.chance(0.08):  # cases so far
        return y.cumsum()
    return decaying(y, draw.size(2, 15)).round() if draw.chance(0.25) else y  # those still ill


def intermittent(draw: Draws) -> Floats:
    """Spare parts and slow sellers."""
    log = np.zeros(draw.steps)
    if draw.chance(0.6):
        log += draw.size(0.2, 1.3) * draw.wander(draw.size(3, 200), heavy=0)
    if draw.chance(0.4):
        log += draw.size(0.1, 0.7) * draw.human_seasons().clip(-3, 3)
    log += draw.sometimes(0.25, 0.5, 3) * draw.random.normal(-0.3) * (draw.time / draw.steps - 0.5)
    rate = draw.size(0.008, 4) * np.exp(log)
    if draw.chance(0.2):  # off the shelf for a while
        rate *= draw.regimes(draw.size(10, 300)) > -0.5
    sales = draw.counts(rate) if draw.chance(0.6) else draw.random.poisson(rate).astype(float)
    if draw.chance(0.3):  # in lots
        sales *= np.ceil(draw.size(0.5, 20) * np.exp(draw.size(0.1, 1) * draw.normal()))
    return sales


def appliances(draw: Draws) -> Floats:
    """A home or a workshop: loads that switch on and off, more often at some times."""
    y = draw.size(0.01, 0.3) * np.exp(draw.size(0.05, 0.5) * draw.wander(draw.size(0.5, 50)))
    activity, day = draw.human_seasons(), draw.short or 24
    home = ~draw.episodes(draw.steps * draw.size(0.3, 5), draw.day * draw.size(1, 8))
    for _ in range(draw.random.integers(1, 5)):
        kind = draw.random.random()
        if kind < 0.35:  # a boiler on a time switch
            on = draw.timer(day)
        elif kind < 0.5:  # a thermostat
            pace = np.exp(draw.size(0.01, 0.3) * draw.wander(draw.size(3, 100)))
            on = 1.0 * (
                np.sin(2 * np.pi * pace.cumsum() / draw.size(2.5, 20)) > draw.uniform(-0.5, 0.8)
            )
        else:
            wish = draw.size(0.2, 3) * (activity if draw.chance(0.6) else draw.shape(day))
            wish += draw.wander(draw.size(0.5, 8), heavy=0)
            on = 1.0 * (wish > np.quantile(wish, 1 - draw.size(0.02, 0.6)))
        y += (
            draw.size(0.05, 3)
            * on
            * (home | draw.chance(0.3))
            * np.exp(draw.size(0.02, 0.7) * draw.normal())
        )
    return y


def filling(draw: Draws) -> Floats:
    """Disks, leaks, stocks and meters: a flow that adds up, starts, stops and may be emptied."""
    flow = np.exp(draw.size(0.05, 0.7) * draw.rough()) if draw.chance(0.35) else np.ones(draw.steps)
    if draw.chance(0.3):
        flow *= (draw.seasons(human=0.5) + draw.uniform(-0.3, 2)).clip(0)
    if draw.chance(0.3):
        flow *= np.exp(draw.size(0.3, 1.5) * draw.regimes(draw.steps * draw.size(0.1, 1)))
    if draw.chance(0.55):  # at rest, until something goes wrong
        length = draw.steps * draw.size(0.1, 1)
        flow *= draw.sized(
            draw.episodes(draw.steps * draw.size(0.3, 1), length), 0.5
        ) + draw.sometimes(0.4, 0.003, 0.1)
    y = (flow + draw.sometimes(0.25, 0.1, 2) * draw.noise()).cumsum()
    kind, length = draw.random.random(), draw.steps * draw.size(0.01, 1) + 3
    if kind < 0.12:  # emptied whenever it is full
        y = y % (np.ptp(y) * length / draw.steps + 1e-9)
    elif kind < 0.5:
        start = draw.since(
            draw.time % round(length) == 0 if kind < 0.2 else draw.events(0.5 / length)
        )
        y = y - y[start] + draw.sometimes(0.5, 0.02, 0.3) * length * draw.normal()[start]
    elif kind < 0.75 and draw.a_day >= 8:  # a nightly job that cleans up after itself
        y = y * draw.sometimes(0.3, 0.001, 0.1) + draw.short * draw.size(0.02, 0.4) * draw.timer(
            draw.short, ramp=True
        )
    y = y * draw.sign(0.8) + draw.sometimes(0.7, 0.05, 10) * draw.noise(0.3)
    return y - y.min() + draw.sometimes(0.8, 0.1, 10) * np.ptp(y)


def restarting(draw: Draws) -> Floats:
    """A total of the day, week, month or year so far."""
    if draw.chance(0.5):
        flow = (demand if draw.chance(0.7) else intermittent)(draw)
    else:
        busy = (draw.human_seasons() + draw.uniform(-0.5, 2)).clip(0) ** draw.uniform(0, 1.5)
        flow = busy * draw.random.gamma(draw.size(0.2, 100), size=draw.steps)
    stream, periods = draw.stream, [p for p in (draw.short, draw.long) if 0 < p < draw.steps / 3]
    if len(stream.month_starts) > 3 and draw.chance(0.4):
        restarts = np.isin(draw.time, stream.month_starts)
    else:
        period = float(draw.random.choice(periods or [12]))
        restarts = (draw.time + draw.random.integers(1000)) % period < 1
    flow = flow * np.exp(draw.sometimes(0.6, 0.05, 0.6) * draw.each(restarts.cumsum()))
    total = flow.cumsum()
    return total - (total - flow)[draw.since(restarts)]


def setting(draw: Draws) -> Floats:
    """A capacity, a list price or a policy rate: constant, but for rare changes."""
    changes = draw.events(draw.sometimes(0.5, 0.3 / draw.steps, 0.15))
    moves = changes * (draw.noise() + draw.size(0.1, 2) * draw.wander(draw.size(5, 100)))
    level = moves.cumsum() if draw.chance(0.6) else moves[draw.since(changes)]
    y = draw.size(1, 1000) * np.exp((draw.size(0.005, 0.3) * level).clip(-8, 8))
    return y.round() if draw.chance(0.5) else y


class Kind(NamedTuple):
    """How common it is in streams with steps of under a day, a day, a week, and longer."""

    process: Callable[[Draws], Floats]
    shares: tuple[float, float, float, float]
    orderly: bool = False  # it has fewer accidents


KINDS = (
    Kind(textbook, (1.7, 1.7, 1.5, 1.5), orderly=True),
    Kind(clean, (2.2, 1.2, 0.8, 1.0), orderly=True),
    Kind(physical, (3.5, 3.0, 2.5, 2.5)),
    Kind(two_states, (0.8, 0.15, 0.05, 0.0)),
    Kind(building_up, (0.3, 0.1, 0.0, 0.0)),
    Kind(sunshine, (0.3, 0.0, 0.0, 0.0)),
    Kind(demand, (3.5, 5.0, 4.0, 2.5)),
    Kind(prices, (0.4, 0.1, 0.0, 0.0)),
    Kind(economic, (0.4, 0.9, 2.0, 6.5)),
    Kind(traded, (0.4, 0.8, 0.6, 0.8), orderly=True),
    Kind(levelling_off, (0.2, 0.5, 0.8, 1.3), orderly=True),
    Kind(machine, (2.2, 0.4, 0.1, 0.05)),
    Kind(scheduled, (0.7, 0.05, 0.05, 0.0), orderly=True),
    Kind(flag, (0.1, 0.2, 0.1, 0.0), orderly=True),
    Kind(pulses, (0.5, 0.9, 0.5, 0.2)),
    Kind(waves, (0.1, 1.0, 1.5, 0.3)),
    Kind(intermittent, (0.6, 1.3, 1.0, 0.9)),
    Kind(appliances, (0.9, 0.05, 0.0, 0.0)),
    Kind(filling, (1.6, 0.4, 0.1, 0.05), orderly=True),
    Kind(restarting, (0.4, 0.3, 0.05, 0.1), orderly=True),
    Kind(setting, (0.35, 0.3, 0.25, 0.25), orderly=True),
)
_MIXED = 0.06  # the share of series that are the sum of two processes


def _shares(draw: Draws) -> Floats:
    column = sum(draw.a_day <= steps for steps in (1, 0.5, 0.1))
    return np.array([kind.shares[column] for kind in KINDS])


def draw_plain_process(draw: Draws) -> Floats:
    """Of one orderly kind, with nothing laid over it."""
    shares = _shares(draw) * [kind.orderly for kind in KINDS]
    return KINDS[draw.random.choice(len(KINDS), p=shares / shares.sum())].process(draw)


def draw_process(draw: Draws) -> tuple[Floats, bool]:
    """A series without accidents, and whether it is of an orderly kind."""
    shares = _shares(draw)
    first, second = (KINDS[at] for at in draw.random.choice(len(KINDS), 2, p=shares / shares.sum()))
    y = first.process(draw)
    if draw.chance(_MIXED):
        other = second.process(draw)
        y = y + other * draw.size(0.1, 1) * float(y.std() / (other.std() + 1e-9))
    if (period := draw.stream.unnamed_period) and draw.chance(0.8):
        cycle = (
            draw.shape(period, draw.chance(0.6))
            if draw.chance(0.5)
            else draw.evolving(period, True)
        )
        y = y + (cycle - cycle.min()) * draw.size(0.2, 4) * float(y.std())
    return y, first.orderly
