"""The online tracker of ``blur`` and ``detect --track``.

Each track has a constant-velocity Kalman filter, which is corrected for the
camera's motion. As in ByteTrack (Zhang et al., 2022), low-score detections
continue tracks but start none. Boxes are compared by distance and size instead
of IoU, which is 0 for a small face that moves by its own width.
"""

import numpy as np

from mmfacedet.evaluation.assignment import solve_assignment
from mmfacedet.inference.tracking.camera import (
    NO_MOTION,
    CameraMotion,
    split_boxes,
)
from mmfacedet.structures.detections import Detections

# Seconds for which a track without a detection keeps its id.
MAX_AGE = 1.0
# However low the frame rate, a track outlasts this many missed frames.
_MIN_MISSED_FRAMES = 4
# A pause in the timestamps must not extrapolate a box across the image.
_MAX_TIME_STEP = 0.25
# Variances in face sizes and seconds: of a detection's centre, of a new
# track's velocity, and that which the velocity gains in a second.
_CENTRE_VARIANCE, _VELOCITY_VARIANCE, _ACCELERATION_VARIANCE = 0.012, 9.0, 1.0
# Of the logarithm of a detection's size.
_SIZE_VARIANCE, _SIZE_GAIN = 0.02, 0.3
# A track accepts a centre within 3 standard deviations of its prediction,
# but within these bounds in face sizes, and a size within this factor.
_MIN_GATE, _MAX_GATE, _MAX_SIZE_RATIO = 0.6, 1.0, 2.0
# Costs are negative log-likelihoods, 0 for an exact prediction.
_MAX_COST, _MISSED_COST = 30.0, 1.0
# The cost of a score of 0. Without it, a weak box on the hair takes the id of
# a face that moves abruptly.
_LOW_SCORE_COST = 10.0
_MIN_FACE_SIZE = 8  # pixels

# Centres and velocities are x + iy, in pixels and pixels per second. Both axes
# share one covariance matrix.
_TRACK = np.dtype(
    [
        ('id', int),
        ('centre', complex),
        ('velocity', complex),
        ('size', float),
        ('centre_variance', float),
        ('covariance', float),
        ('velocity_variance', float),
        ('last_time', float),
        ('observation_count', int),
        ('missed_count', int),
    ]
)


class Tracker:
    """Gives the detections of consecutive frames ids, counted from 0.

    Args:
        max_age: Seconds for which a track without a detection keeps its id.
    """

    def __init__(self, max_age: float = MAX_AGE) -> None:
        self.max_age = max_age
        self._tracks = np.zeros(0, _TRACK)
        self._time, self._next_id = 0.0, 0

    def assign_ids(
        self,
        detections: Detections,
        time: float,
        motion: CameraMotion = NO_MOTION,
        can_start: np.ndarray | bool = True,
    ) -> np.ndarray:
        """Add the next frame.

        Args:
            time: In seconds.
            motion: Since the previous frame. A scene change ends all tracks.
            can_start: (n,) or one value. The other detections, usually the
                low-score ones, can only continue a track that has at least
                two observations.

        Returns:
            The (n,) id of each detection; -1 if it belongs to no track.
        """
        self._predict_tracks(time, motion)
        centres, sides = split_boxes(detections.boxes)
        sizes = sides.max(1).clip(_MIN_FACE_SIZE)
        can_start = np.full(len(detections), can_start)
        indices = np.full(len(detections), -1)
        is_available = np.ones(len(self._tracks), bool)
        for is_selected in can_start, ~can_start:
            rows = np.flatnonzero(is_selected)
            candidates = np.flatnonzero(is_available)
            for row, column in _match_detections(
                self._tracks[candidates],
                centres[rows],
                sizes[rows],
                detections.scores[rows],
            ).items():
                indices[rows[row]] = candidates[column]
                is_available[candidates[column]] = False
            is_available &= self._tracks['observation_count'] > 1
        is_matched = indices >= 0
        self._correct_tracks(
            indices[is_matched], centres[is_matched], sizes[is_matched]
        )
        is_new = can_start & ~is_matched
        indices[is_new] = self._start_tracks(centres[is_new], sizes[is_new])
        return np.append(self._tracks['id'], -1)[indices]

    def _predict_tracks(self, time: float, motion: CameraMotion) -> None:
        """Drop the expired tracks, and advance the others to ``time``."""
        tracks = self._tracks
        is_alive = (time - tracks['last_time'] <= self.max_age + 1e-9) | (
            tracks['missed_count'] <= _MIN_MISSED_FRAMES
        )
        self._tracks = tracks = tracks[is_alive & (not motion.is_scene_change)]
        step = min(max(time - self._time, 0), _MAX_TIME_STEP)
        self._time = time
        tracks['missed_count'] += 1
        tracks['size'] *= abs(motion.factor)
        tracks['velocity'] *= motion.factor
        tracks['centre'] *= motion.factor
        tracks['centre'] += motion.shift + tracks['velocity'] * step
        noise = _ACCELERATION_VARIANCE * step
        tracks['centre_variance'] += step * (
            2 * tracks['covariance']
            + step * (tracks['velocity_variance'] + noise / 3)
        )
        tracks['covariance'] += step * (
            tracks['velocity_variance'] + noise / 2
        )
        tracks['velocity_variance'] += noise

    def _correct_tracks(
        self, indices: np.ndarray, centres: np.ndarray, sizes: np.ndarray
    ) -> None:
        tracks = self._tracks[indices]
        variances = tracks['centre_variance'] + _CENTRE_VARIANCE
        centre_gains = tracks['centre_variance'] / variances
        velocity_gains = tracks['covariance'] / variances
        residuals = centres - tracks['centre']
        tracks['centre'] += centre_gains * residuals
        tracks['velocity'] += velocity_gains * residuals
        tracks['velocity_variance'] -= velocity_gains * tracks['covariance']
        tracks['covariance'] *= 1 - centre_gains
        tracks['centre_variance'] *= 1 - centre_gains
        tracks['size'] += _SIZE_GAIN * (sizes - tracks['size'])
        tracks['last_time'], tracks['missed_count'] = self._time, 0
        tracks['observation_count'] += 1
        self._tracks[indices] = tracks

    def _start_tracks(
        self, centres: np.ndarray, sizes: np.ndarray
    ) -> np.ndarray:
        """Return the (n,) indices of the new tracks."""
        offsets = np.arange(len(centres))
        tracks = np.zeros(len(centres), _TRACK)
        tracks['id'] = self._next_id + offsets
        tracks['centre'], tracks['size'] = centres, sizes
        tracks['centre_variance'] = _CENTRE_VARIANCE
        tracks['velocity_variance'] = _VELOCITY_VARIANCE
        tracks['last_time'], tracks['observation_count'] = self._time, 1
        self._next_id += len(tracks)
        indices = len(self._tracks) + offsets
        self._tracks = np.concatenate((self._tracks, tracks))
        return indices


def _match_detections(
    tracks: np.ndarray,
    centres: np.ndarray,
    sizes: np.ndarray,
    scores: np.ndarray,
) -> dict[int, int]:
    """Map detections to tracks, by index; ``centres`` are (n,) x + iy."""
    variances = tracks['centre_variance'] + _CENTRE_VARIANCE
    gates = (3 * np.sqrt(variances)).clip(_MIN_GATE, _MAX_GATE)
    # A face that was just detected must not jump to its neighbour.
    gates[tracks['missed_count'] == 1] = _MIN_GATE
    gates[tracks['observation_count'] < 2] = _MAX_GATE
    # Most pairs fail on x alone, which keeps a dense scene cheap.
    rows, columns = np.nonzero(
        abs(centres.real[:, None] - tracks['centre'].real)
        < gates * tracks['size']
    )
    track_sizes, variances = tracks['size'][columns], variances[columns]
    shifts = abs(centres[rows] - tracks['centre'][columns]) / track_sizes
    log_ratios = abs(np.log(sizes[rows] / track_sizes))
    # Student's t with 4 degrees of freedom, since boxes have outliers.
    squares = shifts**2 / variances + log_ratios**2 / _SIZE_VARIANCE
    costs = 3.5 * np.log1p(squares / 4) + np.log(variances / _CENTRE_VARIANCE)
    costs += _MISSED_COST * (tracks['missed_count'][columns] > 1)
    costs += _LOW_SCORE_COST * (1 - scores[rows])
    is_close = (shifts < gates[columns]) & (
        log_ratios < np.log(_MAX_SIZE_RATIO)
    )
    return solve_assignment(
        rows[is_close], columns[is_close], costs[is_close], _MAX_COST
    )
