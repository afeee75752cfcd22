# One image for the client, the scheduler and the workers. From the top of the repository:
#
#     docker build -f deploy/kubernetes/Dockerfile -t REGISTRY/dasksim:0.1.0 .
#
# Status: not built.
FROM python:3.13-slim

COPY pyproject.toml README.md LICENSE /source/
COPY dasksim /source/dasksim
RUN pip install --no-cache-dir "/source[remote]" && rm -r /source \
    && useradd --create-home --uid 1000 dasksim

# Kernels are compiled for the CPU that runs them, so each pod does that when it starts.
USER 1000
WORKDIR /home/dasksim
CMD ["dasksim", "--help"]
