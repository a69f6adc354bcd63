# From the repository's root: docker build -f deploy/Dockerfile -t spanmask:0.1.0 .

# The full image has a compiler, for platforms on which a dependency has no wheel.
FROM python:3.11.13-bookworm AS build
WORKDIR /src
COPY LICENSE README.md constraints.txt pyproject.toml ./
COPY schemas schemas
COPY stream stream
RUN python -m venv /opt/spanmask
RUN /opt/spanmask/bin/pip wheel --no-deps --wheel-dir dist .
RUN /opt/spanmask/bin/pip install -c constraints.txt "$(ls dist/*.whl)[aws,clickhouse,vault]"

FROM python:3.11.13-slim-bookworm
# The model is part of the package. The key is not: mount it, or name a KMS.
COPY --from=build /opt/spanmask /opt/spanmask
RUN useradd --uid 10001 --user-group --no-create-home spanmask \
    && install -d -o spanmask -g spanmask -m 0700 /var/lib/spanmask
ENV PATH=/opt/spanmask/bin:$PATH
USER 10001:10001
EXPOSE 9464 9465
ENTRYPOINT ["spanmask"]
CMD ["run", "-c", "/etc/spanmask/spanmask.yaml"]
