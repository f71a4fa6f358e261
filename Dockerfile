FROM python:3.12-slim AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/tickpost \
    && /opt/tickpost/bin/pip install --no-cache-dir --constraint constraints.txt '.[mcp,postgres]'

FROM python:3.12-slim
# tini collects the processes that scripts leave behind.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 tickpost \
    && install --directory --owner tickpost --group tickpost --mode 700 /data /data/scripts
COPY --from=build /opt/tickpost /opt/tickpost
ENV PATH=/opt/tickpost/bin:$PATH TICKPOST_HOME=/data
USER 1000
WORKDIR /home/tickpost
VOLUME /data
HEALTHCHECK --interval=1m --timeout=20s --start-period=1m CMD ["tickpost", "cron", "status"]
ENTRYPOINT ["tini", "--", "tickpost"]
CMD ["gateway"]
