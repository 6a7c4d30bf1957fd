"""YOLOv5's normalisation and activation, which the papers' parts share."""

NORM_CFG = dict(type='BN', momentum=0.03, eps=0.001)
ACT_CFG = dict(type='SiLU', inplace=True)
