"""Random crops of the photographs that scikit-image carries. No crop is in both sets."""

import torch
from skimage import color, data
from torchvision.transforms import v2

CROP = v2.Compose(
    [
        v2.ToImage(),
        v2.RandomResizedCrop(224, scale=(0.3, 1.0)),
        v2.RandomHorizontalFlip(),
        v2.ToDtype(torch.float32, scale=True),
        v2.Normalize(mean=(0.485, 0.456, 0.406), std=(0.229, 0.224, 0.225)),
    ]
)


def calibration():
    return crops(each=6, seed=0)


def evaluation():
    return crops(each=24, seed=1)


def crops(each, seed):
    motorcycle = data.stereo_motorcycle()[0]
    photos = [data.chelsea(), data.coffee(), motorcycle, data.camera(), data.brick(), data.moon()]
    torch.manual_seed(seed)
    in_colour = [color.gray2rgb(photo) if photo.ndim == 2 else photo for photo in photos]
    return [CROP(photo).unsqueeze(0).as_subclass(torch.Tensor) for photo in in_colour * each]
