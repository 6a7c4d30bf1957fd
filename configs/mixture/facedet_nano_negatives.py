# A short stage against false positives: more animals, objects and enlarged
# crops. The bundled weights are averaged with its result.
_base_ = 'facedet_nano_continued.py'

_base_.train_dataloader.dataset.pipeline[0].enlarge_prob = 0.2
train_dataloader = dict(
    sampler=dict(length=6400),
    dataset=dict(
        model_labels={
            'model_labels/pets': 0.07,
            'model_labels/monkeys': 0.04,
            'model_labels/things': 0.04,
        }
    ),
)
optim_wrapper = dict(optimizer=dict(lr=0.0005))
train_cfg = dict(max_epochs=4)
