"""Puts the dashboard together, and serves it."""

import gc
import socket

import uvicorn
from fastapi import FastAPI
from fastapi.middleware.gzip import GZipMiddleware

from coldlap import __version__
from coldlap.lab.lab import Lab
from coldlap.store.home import Home
from coldlap.system.network import SameOrigin
from coldlap.web import api, assets, errors, prometheus
from coldlap.web.guard import Guard
from coldlap.web.pages import (
    actions,
    changes,
    choices,
    compare,
    farm,
    measure,
    overview,
    profiles,
    reference,
    results,
    runs,
    series,
    sweeps,
)
from coldlap.web.site import Site

_PAGES = (overview, series, results, runs, changes, compare, sweeps, farm, measure)


def create_app(home: Home, lab: Lab) -> FastAPI:
    # FastAPI's own pages for the API load their scripts from a CDN.
    app = FastAPI(
        title="coldlap",
        summary="Read-only access to results, series, changes and the farm.",
        version=__version__,
        openapi_url="/api/openapi.json",
        docs_url=None,
        redoc_url=None,
    )
    app.state.site = Site(home, lab)
    app.include_router(api.router)
    for module in (*_PAGES, choices, profiles, actions, reference, assets, prometheus):
        app.include_router(module.router, include_in_schema=False)
    errors.explain_in(app)
    app.add_middleware(GZipMiddleware, compresslevel=1)
    app.add_middleware(Guard)
    app.add_middleware(SameOrigin)
    return app


def serve(app: FastAPI, listener: socket.socket) -> None:
    # Or each page that makes many objects would have the collector walk all that was imported.
    gc.freeze()
    config = uvicorn.Config(app, log_level="warning", ws="none", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])
