#pragma once

#include "api/request.h"
