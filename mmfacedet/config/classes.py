"""Gives a config's model one score for each face class of its data set."""

from mmengine.config import Config, ConfigDict

from mmfacedet.config.tree import iterate_dicts
from mmfacedet.errors import InputError
from mmfacedet.formats.annotations.labels import SPLITS
from mmfacedet.formats.validation.dataset import validate_dataset

_SUPPORTED_HEADS = 'FaceAnchorHead', 'FaceAnchorFreeHead'
# All classes start from equal weights, which a fine-tuning rate separates too
# slowly. Under Adam, scaling the logits scales that rate, up to this value.
_CLASS_LEARNING_RATE = 0.03


def keep_classes(cfg: Config) -> None:
    """Apply ``--keep-classes`` to the model, data sets and checkpoint hook."""
    head_type = cfg.model.get('bbox_head', {}).get('type')
    if head_type not in _SUPPORTED_HEADS:
        raise InputError(
            f'--keep-classes needs a {" or a ".join(_SUPPORTED_HEADS)}, but '
            f'model.bbox_head.type is {head_type}.'
        )
    class_names = _read_class_names(cfg.train_dataloader.dataset)
    loaders = [cfg.get(f'{split}_dataloader') for split in SPLITS]
    for node in iterate_dicts(loaders):
        if node.get('type') == 'FaceFolderDataset':
            node.class_names = class_names
    cfg.model.test_cfg.class_names = class_names
    optimizer = cfg.optim_wrapper.get('optimizer', {})
    if 'Adam' in str(optimizer.get('type')) and optimizer.get('lr'):
        scale = max(_CLASS_LEARNING_RATE / optimizer['lr'], 1.0)
        cfg.model.test_cfg.setdefault('class_logit_scale', scale)
    for node in iterate_dicts([cfg.model, cfg.get('tta_model')]):
        if 'num_classes' in node:
            node.num_classes = len(class_names)
        if 'nms' in node:
            node.nms.class_agnostic = True
    # The class-agnostic AP could select weights that confuse the classes.
    hook = cfg.get('default_hooks', {}).get('checkpoint') or {}
    if hook.get('save_best') in ('coco/ap50', 'coco/ap50_95'):
        hook['save_best'] = hook['save_best'].replace('/', '/class_')


def _read_class_names(dataset: ConfigDict) -> list[str]:
    """Return the face classes of a data set's config, in index order."""
    if dataset.get('type') != 'FaceFolderDataset':
        raise InputError(
            '--keep-classes needs a --data-root with YOLO, COCO or VOC data, '
            f'and a config that trains on it alone. A {dataset.get("type")} '
            'has no classes.'
        )
    classes = dataset.get('classes')
    if isinstance(classes, (str, int)):
        classes = [classes]
    requested = list(map(str, classes or ()))
    report = validate_dataset(
        dataset.data_root, requested, dataset.get('format')
    )
    if len(report.picked) < 2:
        raise InputError(
            '--keep-classes needs two or more face classes, but '
            f'{dataset.data_root} has only {"".join(report.picked) or "face"}.'
            ' --classes selects them.'
        )
    if not requested:
        return report.sort_classes(report.picked)
    order = [name.casefold() for name in requested]
    return sorted(report.picked, key=lambda n: order.index(n.casefold()))
