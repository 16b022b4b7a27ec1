"""The default forecaster's hyperparameters: one set for all data.

docs/model.md says what each part does, and docs/benchmarks.md what it is worth. Numbers that only
bound time or memory stand beside the code that they bound.
"""

SEED = 0  # of the residual network and its examples

# Refits

REPLAYED_FROM = (0.68, 0.84)  # shares of the history at which a cold fit stops on its way
REFIT_AFTER = 0.08  # the share of new steps, or of new series, at which a backtest refits
RELEARN_AFTER = 0.4  # the share of new steps at which a refit learns everything afresh

# Profiles and departures

SKEWNESS_FOR_ROOTS = 0.7  # past which a non-negative variable is modelled by its square root
CYCLES_FOR_A_PROFILE = 1.9  # with fewer, a season cannot be told from slow noise
PROFILE_CAUTION = 4  # times its noise, that a harmonic's power must be to be kept
LARGEST_DEPARTURE = 8.0  # standard deviations, at which a departure is held
LARGEST_INNOVATION = 6.0  # the same for an innovation
GAP_FADING = 0.9  # of a series' last departure, for each step of a gap

# Neighbours: how many of each kind a series has

ALIKE = 8  # also of those that share an attribute
NEARBY = 12
LINKED = 4  # by edges, in each direction
SIBLINGS = 8  # the location's other variables
MOST_ATTRIBUTES = 3  # by which locations are grouped

# The lag regression

LAG_ROWS, LAG_ROWS_PER_SERIES = 4000, 60  # it is fitted on the newest so many, whichever is more
USUAL_LAGS = 25  # that are always searched for other series' effects
LONGEST_LAG = 340  # a narrow stream is searched out to its longer season, up to this
LATER_SHARE = 0.2  # of its rows, on which its choices are judged
WINNING_SCORE = 1.5  # standard errors by which a part must gain on those
SHORTER_MEMORIES = (0.4, 0.15)  # shares of the earlier rows that are tried in place of all
SHORTEST_MEMORY = 100  # rows
SHORT_MEMORY_HANDICAP = 0.15  # of its gain, for each step down
SHARP_LAG_SCORE = 4.5  # standard errors that a lag of a neighbour or an input must stand out by
MOST_SHARP_LAGS = 6

OWN_LAG_EDGES = (0, 1, 2, 3, 4, 6, 10, 16, 24)  # of the spans over which own lags are averaged
OWN_ROWS = 3000
OWN_WEIGHT_SPREAD = 0.1  # a first guess of how far series' own weights differ from their variable's

LOCAL_RIDGES = (1e-3, 0.03, 0.3, 3)  # tried, in units of a feature's sum of squares

LINK_SEARCH_ROWS = (200, 1000)  # the fewest and the most, on which candidates are looked for
LINK_CANDIDATES = 6  # sources and lags, for each series
LINK_ROWS = 4000  # on which links are chosen among those
MOST_LINKS = 6  # for each series
LINK_BARS = (1, 2.5, 8)  # tried: times what the best of all candidates would gain by chance
RELINK_SHARE = 0.05  # a low-rank part that explains so much has the links chosen again

MOST_RANK = 24
MOST_BLOCKS = 5  # of lags
FIRST_RIDGE, RIDGE_STEP, RIDGE_RANGE = 0.5, 5, (0.003, 70)  # for each row
SOLVER_TOLERANCE, SOLVER_ITERATIONS = 0.01, 20

UNTESTED_REACH = 3  # deviations of what other series explain, that they may add past the horizon
RECENT_ERROR_STEPS = 12  # that show whether the parts are still working for a series
BROKEN_RATIO = 3  # times its usual share of own lags' error, past which they are followed less

# The blend of simple forecasts, and the residual network

BLEND_PENALTY = 0.03  # of the loss's slope, that a simple forecast must beat to get a weight

EXAMPLE_ORIGINS, EXAMPLE_HORIZONS = 8000, 4  # of the base's past forecasts, that it learns from
EXAMPLE_REPEATS = 1  # of each series and origin, at most
NEWER_EXAMPLES = 1.5  # times as densely as the others, those of a cold fit's later stages
NETWORK_LEAST_READINGS = 2000
NETWORK_LEAST_HORIZONS = 6  # that the history must hold
NETWORK_AMPLE_READINGS = 15_000
NETWORK_WIDTH = 64
NETWORK_STEPS, NETWORK_RATE, NETWORK_DECAY = 400, 0.01, 1.5
NETWORK_NOVELTY = 4  # standard deviations outside its features' range, at which it counts half
NETWORK_NOISE = 0.4  # added to its standardised features in training

# Weights and calibration

UNTESTED_OWN = 0.15  # each term's weight while the record says nothing of it
UNTESTED_OTHERS = 0.1
UNTESTED_BLEND = 0.1
UNTESTED_NETWORK = 0.25
UNTESTED_WITHOUT_EFFECTS = 0.25
# Other series start at about a half if they explain this share of later errors, in a history that
# is far longer than so many times the steps ahead that they reach.
CONVINCING_SHARE, CONVINCING_REACHES = 0.25, 30
# How far they usually are from those: a shift's weight, a stretch's, the size, and the tails' size.
WEIGHT_SPREADS = (0.2, 0.2, 0.1, 0.3)
LEAST_WEIGHT = 0.03  # a smaller one is 0
RECORD_MEMORY = 0.3  # of the history: a forecast so old is e times less likely to be kept
RECORD_STRETCHES = 8  # of time, within each of which errors may go together in any way
LASTING_ERRORS = (
    0.05,
    0.5,
)  # bounds on how far errors along a forecast are taken to agree
SAME_TERM = 0.25  # of a relearnt term that the old one must have had, for its record to count
PLAIN_EFFECT = 2.5  # deviations, past which an effect stands whatever the second opinion says

# Effects

EFFECT_CELLS = 100_000  # on which the form and the features are chosen
EFFECT_MEMORY = 2  # in histories: a reading so old would count e times less
LEVEL_STEPS = 14  # between the knots of a series' local level
SEASONS_FOR_MEANS = 3  # that the history must hold for each phase to have a mean
SEASONS_FOR_SHAPES = 10  # and for an effect to differ by phase
EFFECT_KNOTS = (0.1, 0.3, 0.5, 0.7, 0.9, 0.98)  # quantiles of an input at which its effect bends
EFFECT_LAGS = ((-3, -2), (-1, -1), (1, 1), (2, 2), (3, 3), (4, 7), (8, 14), (15, 28))
RICH_SIGNALS, MOST_SIGNALS = 8, 64  # that get delays and shapes, and that get a curve
UPHEAVAL = 2  # times the usual squared residual, past which a stretch of rows counts less
EFFECT_CAUTION = 1.0  # how much more than chance a lone pooled weight must explain
DEVIATION_CAUTION = 1.2  # times chance, that series' deviations from those must explain
ADDITIVE_HANDICAP = 1.01  # as a multiplicative effect survives a change of level
LEAST_GAIN = 0.1  # at a lower one, a reading is too faint to be scaled back up
MATERIAL_SHARE, MATERIAL_SIZE = 0.02, 2.5  # of the noise: the calendar's variance, or its peak
REFERENCE_STEPS = 365  # over which an input's usual value is its median
UNSEEN_MARGIN = 0.25  # of an input's range, outside which a value is said to be unseen
INPUT_DRAWS = 16  # from the forecast of an input that was not posted

CLOSED_SHARE = 0.97  # of the usual readings other than zero, that a closure must take away
CLOSED_SURPRISE = 7  # minus the log of the chance that so many zeros were a coincidence

OCCASION_SCORE = 4.5  # standard errors that an occasion must stand out by
MOST_OCCASIONS = 48
SERIES_FOR_ONE_OCCURRENCE, SIZE_FOR_ONE_OCCURRENCE = 20, 1.5  # the size is in each one's noise
