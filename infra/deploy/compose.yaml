# MLflow on PostgreSQL, and S3, on this machine's loopback. Export AWS_ACCESS_KEY_ID,
# AWS_SECRET_ACCESS_KEY and POSTGRES_PASSWORD with values of your own, then `docker compose up`.
# Studies then take --storage s3://hpo/studies --s3-endpoint http://127.0.0.1:9000
# and MLFLOW_TRACKING_URI=http://127.0.0.1:5000.
name: hecyclegan-hpo

x-with-s3: &with-s3
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?}
  AWS_ENDPOINT_URL: http://s3:9000

x-our-image: &our-image
  build:
    context: ../..
    dockerfile: infra/deploy/Dockerfile

services:
  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, mlflow]
      interval: 2s
      retries: 30

  s3:
    build: # MinIO from conda-forge, which is the build that CI tests against.
      dockerfile_inline: |
        FROM condaforge/miniforge3
        RUN conda install -y minio-server
    command: [minio, server, /data]
    environment:
      MINIO_ROOT_USER: ${AWS_ACCESS_KEY_ID:?}
      MINIO_ROOT_PASSWORD: ${AWS_SECRET_ACCESS_KEY:?}
      MINIO_UPDATE: "off"
      MINIO_BROWSER: "off"
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["s3:/data"]

  bucket:
    <<: *our-image
    command:
      - python
      - -c
      - |
        import contextlib, boto3
        s3 = boto3.client("s3")
        with contextlib.suppress(s3.exceptions.BucketAlreadyOwnedByYou):
            s3.create_bucket(Bucket="hpo")
    environment: *with-s3
    depends_on: [s3]
    restart: on-failure

  mlflow:
    <<: *our-image
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --backend-store-uri=postgresql+psycopg2://mlflow@postgres/mlflow
      - --artifacts-destination=s3://hpo/mlflow
    environment:
      <<: *with-s3
      PGPASSWORD: ${POSTGRES_PASSWORD:?}
      MLFLOW_DISABLE_TELEMETRY: "true"
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}

volumes:
  postgres:
  s3:
