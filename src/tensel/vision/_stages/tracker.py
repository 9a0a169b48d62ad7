"""Detects a thing, finds its points in a turned crop, and follows it from frame to frame."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple

import numpy as np

from tensel._base.errors import InputError
from tensel._gl.surfaces import Holder
from tensel._textures import TextureTransform
from tensel.vision._core import arguments
from tensel.vision._core.results import Landmarks, Size, Stamp
from tensel.vision._core.task import Backend, Job, Task
from tensel.vision._core.topology import visible
from tensel.vision._finding import Found
from tensel.vision._models.family import Family
from tensel.vision._models.feeding import transform_for
from tensel.vision._stages.boxes import BoxStage
from tensel.vision._stages.crops import Crop, Flips, around_picture
from tensel.vision._stages.geometry import clipped, has_area, overlaps
from tensel.vision._stages.masks import Masks
from tensel.vision._stages.points import PointStage, Reading
from tensel.vision._stages.suppression import limits_for

_MOST_TRACKS = 16
_SAME_POINTS = 0.6
_SEARCH_EVERY = 5  # results, while something is tracked and there is room for more


@dataclass(frozen=True)
class Subject:
    """A kind of thing: where to look given a detector's box and key points, and given its last points."""

    label: str
    point_counts: tuple[int, ...]
    crop_of_hit: Callable[[np.ndarray, np.ndarray], Crop]
    crop_of_points: Callable[[np.ndarray], Crop]

    same_crop: ClassVar[float] = 0.5  # a find whose crop overlaps a tracked one by this much is not read

    def check_count(self, family: Family, count: object) -> None:
        if count not in self.point_counts:
            raise InputError(
                f"The family {family.name!r} gives {count} points, and a "
                f"{self.label} has {' or '.join(map(str, self.point_counts))}."
            )

    def next_crop(self, reading: Reading, picture: Size) -> Crop:
        return self.crop_of_points(reading.points)

    def is_same(self, item: Landmarks, other: Landmarks) -> bool:
        return overlaps(item.box, other.box).item() >= _SAME_POINTS


class Sighting(NamedTuple):
    item: Landmarks
    reading: Reading
    next_crop: Crop


class Look(NamedTuple):
    """With `keeps_frame`, `holder` is a copy of the frame, for more crops."""

    holder: Holder
    stamp: Stamp
    sightings: list[Sighting]
    flips: Flips


class _Track(NamedTuple):
    id: int | None
    crop: Crop


def companion_transform(task: Task, found: Found) -> TextureTransform:
    """For a task's further network, which reads the picture in the same colour space, and the same way up."""
    own, main = transform_for(found.family, found.network), task.transform
    origin = "top-left" if own.origin == main.origin else "bottom-left"
    return own.with_color_space(main.color_space).with_origin(origin).with_mirror(own.mirror != main.mirror)


class Tracker:
    """With no `detector`, it looks for one thing in all of the picture. See `PointStage` for `pads`."""

    keeps_frame = False

    def __init__(
        self,
        task: Task,
        subject: Subject,
        found: Found,
        detector: Found | None,
        min_score: float,
        max_results: int,
        backend: Backend,
        *,
        masks: bool = False,
        pads: bool = False,
    ) -> None:
        self._task, self._subject = task, subject
        self.capacity = arguments.whole("max_results", max_results, 1, _MOST_TRACKS)
        self._min_score = arguments.number("min_score", min_score)
        if task.transform.region is not None:
            raise InputError("This task chooses its own regions. Leave `region` out of its transform.")
        self.detector = None
        if detector is None:
            self.capacity = 1
        else:
            # The detector may find again what is tracked, so it needs room for those too.
            limits = limits_for(detector.family, None, None, 2 * self.capacity)
            self.detector = BoxStage(task, detector, companion_transform(task, detector), limits, backend)
        self._masks = Masks(task, self.capacity) if masks else None
        self.points = PointStage(task, found, task.transform, self.capacity, backend, masks=masks, pads=pads)
        subject.check_count(found.family, self.points.point_count)
        self._ids = itertools.count()
        self._size: Size | None = None
        self.forget()

    def forget(self) -> None:
        self._tracks: list[_Track] = []
        self._since_search = 0

    def follow(self) -> Job[Look]:
        """Takes the task's newest frame, and finds the things in it."""
        has_room = len(self._tracks) < self.capacity
        searches = not self._tracks or (has_room and self._since_search + 1 >= _SEARCH_EVERY)
        look = yield from self._look(searches)
        if not look.sightings and not searches:
            # The thing may only have jumped, and an empty result would make it blink.
            look = yield from self._look(True)
        return look

    def publish(self) -> None:
        """A task with masks calls this as it returns a result."""
        if self._masks:
            self._masks.publish()

    def warm_up(self) -> Job[None]:
        """Does what a picture with nothing in it leaves undone."""
        holder, stamp = self._task._take()
        for number, reading in enumerate((yield from self.points.warm_up(holder, stamp))):
            if self._masks and reading.mask:
                self._masks.allocate(stamp.picture_size)
                yield from self._masks.draw(number, *reading.mask, stamp.picture_size)

    def renumber(self, old: int) -> int:
        """Gives a track a new id."""
        new = next(self._ids)
        self._tracks = [track._replace(id=new) if track.id == old else track for track in self._tracks]
        return new

    def _look(self, searches: bool) -> Job[Look]:
        detector = self.detector if searches else None
        keeps_frame = detector is not None or self.keeps_frame
        yield "keep" if keeps_frame else "crop"
        holder, stamp = self._task._take()
        size = stamp.picture_size
        flips = Flips.of(self._task.transform, size)
        shifts = self._task._shifts()
        tracks = [_Track(n, crop.shifted(shifts.get(n, 0))) for n, crop in self._tracks if size == self._size]
        if keeps_frame:
            holder = self._task._conversions.keep(holder)
            yield "take" if detector else "crop"
        if detector:
            hits, tracked = (yield from detector.detect(holder, size)), [t.crop.box for t in tracks]
            for box, points in zip(hits.boxes, hits.points, strict=True):
                crop = flips.crop(self._subject.crop_of_hit(flips.box(box), flips.points(points)))
                if crop.is_usable(size) and (overlaps(crop.box, tracked) < self._subject.same_crop).all():
                    tracks.append(_Track(None, crop))
        elif searches:
            tracks = [_Track(None, around_picture(size))]
        seen: list[Sighting] = []
        # A false or double find gives its place to the next. Only a search has more than fit at once.
        while tracks and (room := self.capacity - len(seen)):
            if detector:
                yield "crop"
            batch, tracks = tracks[:room], tracks[room:]
            readings = yield from self.points.read(holder, size, [track.crop for track in batch])
            for track, reading in zip(batch, readings, strict=True):
                sighting = self._accepted(track, reading, size, flips, seen)
                if sighting and self._masks and reading.mask:
                    mask = yield from self._masks.draw(len(seen), *reading.mask, size)
                    sighting = sighting._replace(item=replace(sighting.item, mask=mask))
                seen += [sighting] if sighting else []
        self._tracks, self._size = [_Track(each.item.id, each.next_crop) for each in seen], size
        self._since_search = 0 if searches else self._since_search + 1
        return Look(holder, stamp, seen, flips)

    def _accepted(
        self, track: _Track, reading: Reading, size: Size, flips: Flips, others: list[Sighting]
    ) -> Sighting | None:
        """The thing, if it is really there and is none of the others."""
        if reading.presence < self._min_score:
            return None
        points, guides = reading.points, reading.guides
        seen = reading._replace(
            points=flips.points(points), guides=None if guides is None else flips.points(guides)
        )
        crop = flips.crop(self._subject.next_crop(seen, size))
        is_visible = visible(points, reading.visibility)
        bounded = points[is_visible] if is_visible.sum() > 1 else points
        box = clipped(np.concatenate([bounded.min(axis=0), bounded.max(axis=0)]), size)
        if not (has_area(box) and crop.is_usable(size)):
            return None
        item = Landmarks(
            tuple(box.tolist()),
            reading.presence,
            0,
            self._subject.label,
            points,
            -1,
            flips.tilt(crop),
            reading.depth,
            world=reading.world,
            visibility=reading.visibility,
        )
        if any(self._subject.is_same(item, other.item) for other in others):
            return None
        return Sighting(replace(item, id=next(self._ids) if track.id is None else track.id), reading, crop)
