"""Replaces the boxes of parking spaces by those of their cars, from the teacher's detections."""

from dataclasses import replace
from typing import Any

import numpy as np

from codi_training.arrays import Array, overlaps, sides
from codi_training.data.sets import PERSON, VEHICLE, Picture, rectangles
from codi_training.model.pooling import zoomed

# What a detection needs to be a space's car.
MIN_SCORE, MIN_IOU = 0.5, 0.25
# What it needs to stand without a space, and how much a kept box may overlap it.
MIN_SURE_SCORE, MAX_SURE_IOU = 0.95, 0.3
MIN_SURE_SIDE = 16
# The median car's box, for spaces whose car was not detected: how far each side lies outside that of
# the space's box, in its width and its height. The flatter a space looks, the higher the car stands.
USUAL_CAR = np.array([[-0.08, 0.24, -0.08, 0.0], [0.0, -0.17, 0.0, -0.19]])


def refined(picture: Picture, detections: dict[str, Any] | None) -> Picture:
    if not detections or picture.region is None:
        return picture
    found = np.array(detections["boxes"], np.float32).reshape(-1, 6)
    vehicles = found[found[:, 4] >= MIN_SCORE]
    cars = cars_of(picture.boxes.get(VEHICLE, np.zeros((0, 4), np.float32)), vehicles)
    for vehicle in vehicles[np.argsort(-vehicles[:, 4])]:
        box = vehicle[None, :4]
        is_sure = vehicle[4] >= MIN_SURE_SCORE and sides(box)[0] >= MIN_SURE_SIDE
        if is_sure and not (overlaps(box, cars) > MAX_SURE_IOU).any():
            cars = np.vstack([cars, box])
    boxes, people = {VEHICLE: cars}, found[found[:, 5] > found[:, 4]]
    if (people[:, 5] >= MIN_SURE_SCORE).all():
        boxes[PERSON] = people[:, :4]
    # All of a labelled car is known, so that a second point on it is penalised.
    return replace(picture, boxes=boxes, region=[*picture.region, *rectangles(zoomed(cars, 0.9))])


def cars_of(spaces: Array, vehicles: Array) -> Array:
    """A box for each occupied space: the detection that fits it best, or else the usual car's."""
    cars: Array = (spaces + (spaces[:, 2:] - spaces[:, :2]) @ USUAL_CAR * [-1, -1, 1, 1]).astype(np.float32)
    fit = overlaps(cars, vehicles[:, :4])
    preference = np.where(fit >= MIN_IOU, fit * vehicles[:, 4], 0)
    while preference.size and preference.max() > 0:
        space, vehicle = np.unravel_index(preference.argmax(), preference.shape)
        cars[space] = vehicles[vehicle, :4]
        # The teacher often boxes one car twice.
        preference[space] = preference[:, overlaps(cars[None, space], vehicles[:, :4])[0] > 0.75] = 0
    return cars
