FROM python:3.11-slim-bookworm

# LightGBM and DGL need OpenMP.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/*

COPY . /source
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source \
    && useradd --create-home knockon \
    && install --directory --owner knockon /models

USER knockon
WORKDIR /home/knockon
ENV KNOCKON_MODEL_URL=/models
ENTRYPOINT ["knockon"]
CMD ["worker"]
