"""Each corruption's function, then its constants at severities 1 to 5 for ImageNet-C, then those for CIFAR-C."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ttabench.data.corruptions import blur, digital, frost, noise, spatter, weather


def _times(side: int, *levels: tuple[float, ...]) -> list[tuple[float, ...]]:
    return [tuple(side * value for value in level) for level in levels]


# fmt: off
TABLE: dict[str, tuple[Callable[..., np.ndarray], list[Any], list[Any]]] = {
    "gaussian_noise": (noise.gaussian, [.08, .12, .18, .26, .38], [.04, .06, .08, .09, .10]),
    "shot_noise": (noise.shot, [60, 25, 12, 5, 3], [500, 250, 100, 75, 50]),
    "impulse_noise": (noise.impulse, [.03, .06, .09, .17, .27], [.01, .02, .03, .05, .07]),
    "defocus_blur": (
        blur.defocus,
        [(3, .1), (4, .5), (6, .5), (8, .5), (10, .5)],
        [(.3, .4), (.4, .5), (.5, .6), (1, .2), (1.5, .1)],
    ),
    "glass_blur": (
        blur.glass,
        [(.7, 1, 2), (.9, 2, 1), (1, 2, 3), (1.1, 3, 2), (1.5, 4, 2)],
        [(.05, 1, 1), (.25, 1, 1), (.4, 1, 1), (.25, 1, 2), (.4, 1, 2)],
    ),
    "motion_blur": (
        blur.motion,
        [(10, 3), (15, 5), (15, 8), (15, 12), (20, 15)],
        [(6, 1), (6, 1.5), (6, 2), (8, 2), (9, 2.5)],
    ),
    "zoom_blur": (
        blur.zoom,
        [(.01, 12), (.01, 16), (.02, 11), (.02, 13), (.03, 11)],
        [(.01, 7), (.01, 12), (.01, 16), (.01, 21), (.01, 26)],
    ),
    "snow": (
        weather.snow,
        [(.1, .3, 3, .5, 10, 4, .8), (.2, .3, 2, .5, 12, 4, .7), (.55, .3, 4, .9, 12, 8, .7),
         (.55, .3, 4.5, .85, 12, 8, .65), (.55, .3, 2.5, .85, 12, 12, .55)],
        [(.1, .2, 1, .6, 8, 3, .95), (.1, .2, 1, .5, 10, 4, .9), (.15, .3, 1.75, .55, 10, 4, .9),
         (.25, .3, 2.25, .6, 12, 6, .85), (.3, .3, 1.25, .65, 14, 12, .8)],
    ),
    "frost": (
        frost.frost,
        [(1, .4, 1), (.8, .6, 1), (.7, .7, 1), (.65, .7, 1), (.6, .75, 1)],
        [(1, .2, .2), (1, .3, .2), (.9, .4, .2), (.85, .4, .2), (.75, .45, .2)],
    ),
    "fog": (
        weather.fog,
        [(1.5, 2), (2, 2), (2.5, 1.7), (2.5, 1.5), (3, 1.4)],
        [(.2, 3), (.5, 3), (.75, 2.5), (1, 2), (1.5, 1.75)],
    ),
    "brightness": (weather.brightness, [.1, .2, .3, .4, .5], [.05, .1, .15, .2, .3]),
    "contrast": (digital.contrast, [.4, .3, .2, .1, .05], [.75, .5, .4, .3, .15]),
    "elastic_transform": (
        digital.elastic,
        # 244, not 224, as in the official generator
        _times(244, (2, .7, .1), (2, .08, .2), (.05, .01, .02), (.07, .01, .02), (.12, .01, .02)),
        _times(32, (0, 0, .08), (.05, .2, .07), (.08, .06, .06), (.1, .04, .05), (.1, .03, .03)),
    ),
    "pixelate": (digital.pixelate, [.6, .5, .4, .3, .25], [.95, .9, .85, .75, .65]),
    "jpeg_compression": (digital.jpeg, [25, 18, 15, 10, 7], [80, 65, 58, 50, 40]),
    "speckle_noise": (noise.speckle, [.15, .2, .35, .45, .6], [.06, .1, .12, .16, .2]),
    "gaussian_blur": (blur.gaussian, [1, 2, 3, 4, 6], [.4, .6, .7, .8, 1]),
    "spatter": (
        spatter.spatter,
        [(.65, .3, 4, .69, .6, False), (.65, .3, 3, .68, .6, False), (.65, .3, 2, .68, .5, False),
         (.65, .3, 1, .65, 1.5, True), (.67, .4, 1, .65, 1.5, True)],
        [(.62, .1, .7, .7, .5, False), (.65, .1, .8, .7, .5, False), (.65, .3, 1, .69, .5, False),
         (.65, .1, .7, .69, .6, True), (.65, .1, .5, .68, .6, True)],
    ),
    "saturate": (
        digital.saturate,
        [(.3, 0), (.1, 0), (2, 0), (5, .1), (20, .2)],
        [(.3, 0), (.1, 0), (1.5, 0), (2, .1), (2.5, .2)],
    ),
}
# fmt: on
