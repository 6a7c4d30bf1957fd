# PyTorch with compiled mmcv, from conda-forge. Build from the repository's root:
#   docker build -f docker/Dockerfile -t mmfacedet .
# Add --build-arg VARIANT=cpu for an image without CUDA.
FROM mambaorg/micromamba:2-debian12
ARG VARIANT=cuda
USER root

RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        libgl1 libglib2.0-0 \
    && rm -rf /var/lib/apt/lists/*

# Before 2.10, a crafted checkpoint can bypass PyTorch's weights_only.
# CONDA_OVERRIDE_CUDA stands for the driver, which a build cannot see.
RUN CONDA_OVERRIDE_CUDA=12.9 micromamba create -y -p /opt/env -c conda-forge \
        "mmcv=2.2.0=${VARIANT}*" 'pytorch>=2.10' torchvision pip \
    && micromamba clean -ay
ENV PATH=/opt/env/bin:$PATH

COPY requirements/runtime.txt /tmp/runtime.txt
RUN pip install --no-cache-dir -r /tmp/runtime.txt

COPY . /opt/mmfacedet
RUN pip install --no-cache-dir --no-deps /opt/mmfacedet && mmfacedet doctor

WORKDIR /workspace
ENTRYPOINT []
CMD ["mmfacedet", "--help"]
