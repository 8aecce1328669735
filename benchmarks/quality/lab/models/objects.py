"""The crops that show an object. ResNet-18 knows no class for the bricks or the moon's surface."""

import photos


def evaluation():
    return [crop for at, crop in enumerate(photos.evaluation()) if at % 6 < 4]
