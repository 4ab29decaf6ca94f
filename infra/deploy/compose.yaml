# MLflow on PostgreSQL, and S3, on this machine's loopback. Export AWS_ACCESS_KEY_ID,
# AWS_SECRET_ACCESS_KEY and POSTGRES_PASSWORD with values of your own, then `docker compose up`.
# Studies then take --storage s3://hpo/studies --s3-endpoint http://127.0.0.1:9000
# and MLFLOW_TRACKING_URI=http://127.0.0.1:5000.
name: hecyclegan-hpo

x-with-s3: &with-s3
  AWS_ACCESS_KEY_ID: ${AWS_ACCESS_KEY_ID:?}
  AWS_SECRET_ACCESS_KEY: ${AWS_SECRET_ACCESS_KEY:?}
  AWS_ENDPOINT_URL: http://s3:9000
  AWS_REQUEST_CHECKSUM_CALCULATION: when_required # Many S3 servers refuse boto3's default.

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
    command: [minio, server, /data, "--address=0.0.0.0:9000"]
    environment:
      MINIO_ROOT_USER: ${AWS_ACCESS_KEY_ID:?}
      MINIO_ROOT_PASSWORD: ${AWS_SECRET_ACCESS_KEY:?}
      MINIO_UPDATE: "off"
      MINIO_BROWSER: "off"
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["s3:/data"]
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as web; web.urlopen("http://127.0.0.1:9000/minio/health/cluster")
      interval: 2s
      retries: 30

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
    depends_on:
      s3: {condition: service_healthy}

  mlflow:
    <<: *our-image
    command:
      - mlflow
      - server
      - --host=0.0.0.0
      - --port=5000
      - --workers=2
      # MLflow answers 403 to a client that calls it by any other name.
      - --allowed-hosts=mlflow:5000,localhost:*,127.0.0.1:*,*.svc.cluster.local:*
      - --backend-store-uri=postgresql+psycopg2://mlflow@postgres/mlflow
      - --artifacts-destination=s3://hpo/mlflow
    environment:
      <<: *with-s3
      PGPASSWORD: ${POSTGRES_PASSWORD:?}
      MLFLOW_DISABLE_TELEMETRY: "true"
      MLFLOW_MODEL_CATALOG_URI: ""
      MLFLOW_SERVER_ENABLE_JOB_EXECUTION: "false" # Studies use none of its processes.
    ports: ["127.0.0.1:5000:5000"]
    depends_on:
      postgres: {condition: service_healthy}
      bucket: {condition: service_completed_successfully}

volumes:
  postgres:
  s3:
