import torch
from torch import nn

from mmfacedet.models import fold


class BatchNormWithActivation(nn.BatchNorm2d):
    def forward(self, x):
        return super().forward(x).relu()


def test_fold_keeps_the_activation_of_a_batch_norm_subclass():
    torch.manual_seed(0)
    model = nn.Sequential(
        *(nn.Conv2d(3, 4, 1), BatchNormWithActivation(4)),
        *(nn.Conv2d(4, 4, 1), nn.BatchNorm2d(4)),
    )
    inputs = torch.randn(2, 3, 5, 5)
    expected = model.eval()(inputs)
    torch.testing.assert_close(fold(model)(inputs), expected)
    assert isinstance(model[3], nn.Identity)
