Models:
  - Name: facedet_small
    README: docs/model-card.md
    Config: configs/facedet_small.py
    Weights: mmfacedet/weights/facedet_small.pth
    Metadata:
      Parameters: 1965675
      Training Data: ImageNet, 2,700 training images of WIDER FACE, and about 61,000 model-labelled photos
      Training Resources: Two CPU cores
    Results:
      - Task: Face Detection
        Dataset: WIDER FACE val, zoom
        Metrics: {Easy AP: 90.4, Medium AP: 88.9, Hard AP: 84.0}
      - Task: Face Detection
        Dataset: WIDER FACE val, longer side 640
        Metrics: {Easy AP: 90.6, Medium AP: 88.8, Hard AP: 77.5}
      - Task: Face Detection
        Dataset: FDDB, zoom, boxes, 1,000 false positives
        Metrics: {Discrete: 97.4, Continuous: 74.6}
  - Name: facedet_nano
    README: docs/model-card.md
    Config: configs/facedet_nano.py
    Weights: mmfacedet/weights/facedet_nano.pth
    Metadata:
      Parameters: 553852
      Training Data: 2,700 training images of WIDER FACE, and about 61,000 model-labelled photos
      Training Resources: Two CPU cores
    Results:
      - Task: Face Detection
        Dataset: WIDER FACE val, zoom
        Metrics: {Easy AP: 86.7, Medium AP: 85.2, Hard AP: 79.6}
      - Task: Face Detection
        Dataset: WIDER FACE val, longer side 640
        Metrics: {Easy AP: 87.1, Medium AP: 84.9, Hard AP: 69.7}
      - Task: Face Detection
        Dataset: FDDB, zoom, boxes, 1,000 false positives
        Metrics: {Discrete: 95.9, Continuous: 73.1}
  - Name: adyolov5_face
    README: docs/results.md
    Config: configs/adyolov5_face.py
    Weights: weights/adyolov5_face.pth
    Metadata:
      Parameters: 10016712
      Training Data: 2,700 training images of WIDER FACE, and about 61,000 model-labelled photos
      Training Resources: 4.4 core-hours on two CPU cores
    Results:
      - Task: Face Detection
        Dataset: WIDER FACE val, longer side 640
        Metrics: {Easy AP: 81.4, Medium AP: 80.8, Hard AP: 73.7}
  - Name: 4ac_yolov5_face
    README: docs/results.md
    Config: configs/4ac_yolov5_face.py
    Weights: weights/4ac_yolov5_face.pth
    Metadata:
      Parameters: 6804641
      Training Data: 2,700 training images of WIDER FACE, and about 61,000 model-labelled photos
      Training Resources: 4.4 core-hours on two CPU cores, from adyolov5_face's weights
    Results:
      - Task: Face Detection
        Dataset: WIDER FACE val, longer side 640
        Metrics: {Easy AP: 81.6, Medium AP: 81.1, Hard AP: 73.8}
  - Name: gcsem_yolo_n_face
    README: docs/results.md
    Config: configs/gcsem_yolo_n_face.py
    Weights: weights/gcsem_yolo_n_face.pth
    Metadata:
      Parameters: 3136168
      Training Data: 2,700 training images of WIDER FACE, and about 61,000 model-labelled photos
      Training Resources: 4.0 core-hours on two CPU cores
    Results:
      - Task: Face Detection
        Dataset: WIDER FACE val, longer side 640
        Metrics: {Easy AP: 80.2, Medium AP: 79.8, Hard AP: 71.6}
