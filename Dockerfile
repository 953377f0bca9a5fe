# docker build -t keytune .
# docker run -d --name keytune -p 127.0.0.1:8737:8737 -v keytune:/data keytune
# docker logs keytune    # has the page's link
# docker exec keytune cat /data/token
#
# For phones, publish the port, and name the host's address, which the container cannot see:
# docker run -d --name keytune -p 8737:8737 -v keytune:/data keytune serve --lan --allow-host 192.168.1.20
# docker exec keytune keytune pair

# Debian 13 for its GCC 14, the first that can compile ggml's ARMv9.2 variants.
FROM python:3.13-slim-trixie AS base


FROM base AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
# Debian withdraws a version once it has a fix, so a pin would break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/* \
    && python -m venv /opt/keytune
WORKDIR /src

# ggml has a layer of its own, so that a change to keytune's code does not compile it again.
# GGML_NATIVE=OFF alone would still demand AVX2, FMA and BMI2. Instead, the CPU back end is built once
# for each family of processors, beside libllama, where keytune has ggml load the best that can run.
COPY pyproject.toml lean.cmake ./
RUN CMAKE_ARGS="-DLLAVA_BUILD=OFF -DCMAKE_PROJECT_llama_cpp_INCLUDE=/src/lean.cmake \
    -DGGML_NATIVE=OFF -DGGML_BACKEND_DL=ON -DGGML_CPU_ALL_VARIANTS=ON -DCMAKE_INSTALL_BINDIR=llama_cpp/lib" \
    /opt/keytune/bin/pip install --no-binary llama-cpp-python \
    "$(grep -o 'llama-cpp-python==[0-9.]*' pyproject.toml)"

COPY . .
RUN /opt/keytune/bin/pip install .


FROM base
# A new named volume takes the owner and the mode of the folder that it covers.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install -y --no-install-recommends libgomp1 libstdc++6 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-log-init --home-dir /data --shell /usr/sbin/nologin keytune \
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
