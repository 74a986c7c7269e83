FROM python:3.11-slim-bookworm AS build

COPY . /source
RUN python -m venv /opt/knockon \
    && /opt/knockon/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source[s3]"

FROM python:3.11-slim-bookworm

# LightGBM and DGL need OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 knockon \
    && install --directory --owner knockon /models
COPY --from=build /opt/knockon /opt/knockon

USER 10001
WORKDIR /home/knockon
ENV PATH=/opt/knockon/bin:$PATH KNOCKON_MODEL_URL=/models
ENTRYPOINT ["knockon"]
CMD ["worker"]
