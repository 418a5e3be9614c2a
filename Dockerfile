# One image for the worker (the default command), the scheduler, the site and every other command.
FROM python:3.13-slim AS build
WORKDIR /source
COPY pyproject.toml setup.cfg README.md ./
COPY bundlehub bundlehub
RUN python -m venv /opt/bundlehub && /opt/bundlehub/bin/pip install --no-cache-dir ".[postgres,web]"

FROM python:3.13-slim
RUN useradd --uid 1000 --create-home bundlehub && install -d -o bundlehub -g bundlehub /data
COPY --from=build /opt/bundlehub /opt/bundlehub
ENV PATH=/opt/bundlehub/bin:$PATH BUNDLEHUB_HOME=/data PYTHONUNBUFFERED=1
USER 1000
# Mount or copy bundlehub.yml here, together with the modules that it names.
WORKDIR /app
VOLUME /data
EXPOSE 8000
# Without --processes, Dramatiq starts one for each core of the host, whatever the container may use.
CMD ["dramatiq", "bundlehub.actors", "--processes", "2"]
