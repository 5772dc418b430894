# One target for each stage. Nextflow brings Delune's own code, so an image holds only libraries.
# Docker's older builder makes every stage above its target, which is why the large ones come last.
ARG BASE=docker.io/library/debian:bookworm-slim

FROM ${BASE} AS common
# Nextflow measures tasks with ps.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates procps python3 python3-venv \
    && apt-get clean && rm -r /var/lib/apt/lists/* \
    && python3 -m venv /opt/delune
ENV PATH=/opt/delune/bin:$PATH PIP_CONSTRAINT=/opt/delune/constraints.txt PIP_NO_CACHE_DIR=1 LANG=C.UTF-8
COPY constraints.txt /opt/delune/
RUN pip install cyvcf2 numba numpy pysam xopen

FROM common AS merge

FROM common AS benchmark

FROM common AS report
RUN pip install leather minijinja

FROM common AS phase
RUN pip install whatshap

FROM common AS pileup
RUN pip install onnxruntime

FROM pileup AS full_alignment

# The first task compiles every stage's kernels, by running them all.
FROM pileup AS plan
RUN pip install onnx whatshap

# Small samples are called whole.
FROM plan AS call
RUN pip install leather minijinja tqdm

FROM common AS mappy
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc libc6-dev python3-dev zlib1g-dev \
    && pip wheel --no-deps --wheel-dir /wheels mappy

FROM call AS train
COPY --from=mappy /wheels /wheels
RUN pip install /wheels/*.whl keras tensorflow tf2onnx

# The engine supplies the driver, and these wheels the rest of CUDA.
FROM common AS call_cuda
RUN pip install 'onnxruntime-gpu[cuda,cudnn]'

FROM train AS train_cuda
RUN pip install 'tensorflow[and-cuda]'
