# docker build -t keytune .
# docker run -d --name keytune -p 127.0.0.1:8737:8737 -v keytune:/data keytune
# docker logs keytune    # has the page's link
# docker exec keytune cat /data/token
#
# For phones, publish the port, and name the host's address, which the container cannot see:
# docker run -d --name keytune -p 8737:8737 -v keytune:/data keytune serve --lan --allow-host 192.168.1.20
# docker exec keytune keytune pair

# Any Debian or Ubuntu with Python 3.11 or later, and its venv module.
ARG BASE=docker.io/library/python:3.13-slim-trixie
FROM ${BASE} AS base


FROM base AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
# Debian withdraws a version once it has a fix, so a pin would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv /opt/tools \
    && /opt/tools/bin/pip install auditwheel build patchelf \
    && python3 -m venv /opt/keytune
WORKDIR /src
COPY . .
# The same wheel as a release has. The cache keeps a change to keytune's code from compiling ggml again.
RUN --mount=type=cache,target=/src/build \
    /opt/tools/bin/python packaging/build_wheel.py \
    && /opt/keytune/bin/pip install --only-binary :all: dist/*.whl


FROM base
# A new named volume takes the owner and the mode of the folder that it covers.
RUN useradd --uid 10001 --user-group --no-log-init --home-dir /data --shell /usr/sbin/nologin keytune \
    && install -d -o keytune -g keytune -m 700 /data
COPY --from=build /opt/keytune /opt/keytune
ENV PATH=/opt/keytune/bin:$PATH KEYTUNE_HOME=/data
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8737
HEALTHCHECK --interval=1m --timeout=20s --start-period=30s CMD ["keytune", "status"]
ENTRYPOINT ["keytune"]
CMD ["serve", "--host", "0.0.0.0"]
